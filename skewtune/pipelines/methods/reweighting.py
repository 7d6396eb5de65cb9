"""Methods that leave the rows as they are."""

from skewtune.pipelines.method import Method

NONE = Method("no correction")
CLASS_WEIGHTS = Method("balanced class weights", uses_class_weights=True)
THRESHOLD = Method("a tuned decision threshold", tunes_threshold=True)
