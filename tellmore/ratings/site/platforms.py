"""The earlier home of `Arrival`."""

from tellmore.ratings.site.participants import Arrival as Arrival
