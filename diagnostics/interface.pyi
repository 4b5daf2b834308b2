from .tables.findings import findings as findings
from .tables.findings import leaderboards as leaderboards
