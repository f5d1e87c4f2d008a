import sys

import pytest
import tensorflow as tf

import tfparcel as tp
from tfparcel._compat.interrupts import LOSING_METHODS


def end_a_loop():
    list(tf.data.Dataset.from_tensors([1, 2]))


@tf.function(autograph=False)
def enqueue(queue):
    queue.enqueue(1)


def be_cancelled():
    queue = tf.queue.FIFOQueue(1, tf.int32)
    queue.close()
    enqueue(queue)


@pytest.mark.parametrize(("kind", "name"), LOSING_METHODS)
def test_an_interrupt_in_a_method_that_tensorflow_calls_reaches_the_caller(kind, name):
    def interrupt(frame, *_):
        is_method = frame.f_code.co_name == name and isinstance(frame.f_locals.get("self"), kind)
        if is_method and frame.f_back.f_code.co_name in ("iterator_get_next", "quick_execute"):
            raise KeyboardInterrupt

    tracer = sys.gettrace()
    sys.settrace(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            be_cancelled() if kind is tf.errors.CancelledError else end_a_loop()
    finally:
        sys.settrace(tracer)


def test_nothing_asks_a_dtype_for_its_limits_which_would_swallow_an_interrupt(monkeypatch):
    def limit(dtype):
        assert "tensorflow" in sys._getframe(1).f_globals["__name__"]
        return 2**31 - 1

    monkeypatch.setattr(tf.DType, "max", property(limit))
    monkeypatch.setattr(tf.DType, "min", property(limit))
    lists = tf.ragged.constant([[1], []], row_splits_dtype=tf.int32)
    assert tp.pad(lists, 1, value=7).numpy().tolist() == [[1], [7]]
    for batch in (lists, tf.ragged.constant([[[1]], []], row_splits_dtype=tf.int32)):
        parsed = tp.parse_rows(tp.serialize_rows(batch), tp.batch_spec_of(batch), portable=True)
        assert parsed.to_list() == batch.to_list()
