from jaxgen.metrics.files import read_lists


def read_outputs(path, **how):
    """The first output of each segment."""
    return [texts[0] for texts in read_lists(path, **how)]
