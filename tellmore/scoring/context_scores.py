from tellmore.scoring.copying import ContextJudge

__all__ = ["ContextJudge"]
