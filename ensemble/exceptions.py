"""Warning classes of the ensembles."""


class AlikeMembersWarning(UserWarning):
    """The posterior cannot tell the members apart, so weights will gain little."""


class DroppedMemberWarning(UserWarning):
    """A member raised an error in training and was left out of the ensemble."""
