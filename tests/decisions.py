"""What `analyze` decided, as typed values, so that no test depends on how it is worded."""

from eigenlens.support.messages import worded


def decided(result, kind):
    """The decisions of this kind. `result.decisions` has only their sentences."""
    return [each for each in result._study.decisions if each.kind == kind]


def columns_decided(result, kind):
    return [name for each in decided(result, kind) for name in each.columns]


def options_decided(result, kind):
    """The keywords that override the decisions of this kind, such as "sep=" or "header=True"."""
    return [
        worded([option], flags=False) for each in decided(result, kind) for option in each.options
    ]
