"""How the lead image is picked."""

from pydantic import PositiveInt

from standfirst.data.settings.section import Section, Share


class PickSettings(Section):
    """Weights of the signals whose sum picks the image. The first three are logits."""

    scorer: float = 0.5
    title: float = 0.5
    lead: float = 0.5
    position: float = 2.0
    seen: float = 6.0
    fit: bool = True
    top: PositiveInt = 1
    duplicate: Share = 0.92

    def may_fit(self) -> bool:
        """Weights that a recipe sets are meant as they are."""
        return self.fit and self == PickSettings(top=self.top, duplicate=self.duplicate)
