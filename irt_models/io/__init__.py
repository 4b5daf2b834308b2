"""A file into a data frame, and safe writes. Nothing here knows of responses.

Other packages import from here, not from the modules. The names are in __init__.pyi.
"""

import lazy_loader

# The command line starts without pandas, so each name is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
