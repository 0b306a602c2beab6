"""How the lead image is picked."""

from pydantic import PositiveInt

from standfirst.data.settings.section import Section, Share

_WEIGHTS = "scorer", "title", "lead", "position", "seen"


class PickSettings(Section):
    """The five weights count only once one of them is changed. Until then they are fitted."""

    scorer: float = 0.5
    title: float = 0.5
    lead: float = 0.5
    position: float = 2.0
    seen: float = 6.0
    fit: bool = True
    signs: bool = False
    max_images: PositiveInt = 64
    top: PositiveInt = 1
    duplicate: Share = 0.92

    def set_weights(self) -> dict[str, float] | None:
        """Return the weights if the recipe sets any, since they are then meant as they are."""
        weights = {name: getattr(self, name) for name in _WEIGHTS}
        defaults = {name: PickSettings.model_fields[name].default for name in _WEIGHTS}
        return None if weights == defaults else weights

    def may_fit(self) -> bool:
        return self.fit and not self.set_weights()
