from tellmore.scoring.text_purpose import features
from tellmore.scoring.text_purpose import inverse_document_frequencies as rarity

__all__ = ["features", "rarity"]
