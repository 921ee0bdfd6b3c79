"""reverse_compute_inline checks that the producer covers each axis of the consumer, one at a time.

Where one axis of the producer runs over several, it may reach the last value of each and still
stop short of their end. Part of a padding that follows a convolution is then never written.
"""

from typing import Any

from tvm import s_tir

from fuzz.fixes.dlight._rules import reads_from, reads_past_the_end
from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref

ENTRY = "e4318d"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "CheckConsumerCovered"


def _outruns_its_producer(schedule: Any, block: Any) -> bool:
    consumer = block_sref(schedule, block).stmt
    if not any(reads_past_the_end(consumer, read) for read in consumer.reads):
        return False
    producers = map(schedule.get, schedule.get_producers(block))
    return any(reads_past_the_end(consumer, read) for read in reads_from(consumer, producers))


@around("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_inline", when=_outruns_its_producer)
def declined(*_: Any) -> None:
    """As it is where one axis falls short. The caller then schedules the consumer by itself."""
    raise s_tir.ScheduleError("The producer does not cover the consumer.")
