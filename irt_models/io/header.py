from irt_models.io.columns import is_unnamed as is_unnamed
from irt_models.io.grid import is_called_total as is_called_total
