"""English words that say nothing of a text's subject, in lower case.

These are the whole words of spaCy's list (MIT licence), kept here since importing spaCy takes
seconds and loads torch. They include small numbers, such as "three", and "us".
"""

# Too frequent to matter even on a sign, where "first" or "call" may be the whole message.
COMMONEST_WORDS = frozenset(
    "about all and are but can for from had has have her his how into its more not one "
    "our out over than that the their they this was were what when where who will with "
    "you your".split()
)
STOP_WORDS = COMMONEST_WORDS | frozenset(
    "a above across after afterwards again against almost alone along already also "
    "although always am among amongst amount an another any anyhow anyone anything anyway "
    "anywhere around as at back be became because become becomes becoming been before "
    "beforehand behind being below beside besides between beyond both bottom by ca call "
    "cannot could did do does doing done down due during each eight either eleven else "
    "elsewhere empty enough even ever every everyone everything everywhere except few "
    "fifteen fifty first five former formerly forty four front full further get give go "
    "he hence here hereafter hereby herein hereupon hers herself him himself however "
    "hundred i if in indeed is it itself just keep last latter latterly least less made "
    "make many may me meanwhile might mine moreover most mostly move much must my myself "
    "name namely neither never nevertheless next nine no nobody none noone nor nothing "
    "now nowhere of off often on once only onto or other others otherwise ours ourselves "
    "own part per perhaps please put quite rather re really regarding same say see seem "
    "seemed seeming seems serious several she should show side since six sixty so some "
    "somehow someone something sometime sometimes somewhere still such take ten them "
    "themselves then thence there thereafter thereby therefore therein thereupon these "
    "third those though three through throughout thru thus to together too top toward "
    "towards twelve twenty two under unless until up upon us used using various very via "
    "we well whatever whence whenever whereafter whereas whereby wherein whereupon "
    "wherever whether which while whither whoever whole whom whose why within without "
    "would yet yours yourself yourselves".split()
)
