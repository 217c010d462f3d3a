"""METEOR 1.5 for English (Denkowski and Lavie 2014), with normalisation and all four matchers."""

from tellmore.scoring.meteor.metric import Meteor

__all__ = ["Meteor"]
