from .tables.findings import findings as findings
from .tables.findings import leaderboards as leaderboards
from .tables.leads import Board as Board
from .tables.leads import all_standings as all_standings
from .tables.leads import boards_of as boards_of
from .tables.leads import duel as duel
from .tables.panel import doubtful_items as doubtful_items
from .tables.panel import panel_caveat as panel_caveat
