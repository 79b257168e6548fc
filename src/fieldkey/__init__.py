"""Turn labelled photos into a species identifier that knows how good it is."""

import lazy_loader

# __init__.pyi lists the API. Each name is imported on first use, so identifying does not pay for training's libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
