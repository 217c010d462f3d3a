from .publishing import Published as Published
from .publishing import publish as publish
from .publishing import reserve as reserve
