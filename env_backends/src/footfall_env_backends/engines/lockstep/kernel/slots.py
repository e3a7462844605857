"""Packs each lane's contacts into the first few slots, wherever the lanes found them."""

from collections.abc import Callable

from footfall_env_backends.engines.lockstep.kernel.spatial import UP, zeros
from footfall_env_backends.engines.lockstep.layout import Contact
from footfall_env_core.lanes import Index, Mask, Variable, constant, loop, vector, when, where


class Slots:
    """Gives each lane its next free contact slot. `clear` readies a slot on its first use."""

    def __init__(self, capacity: Index, clear: Callable[[Index], None]) -> None:
        self._capacity, self._clear = capacity, clear
        self._filled = Variable(constant(0.0))
        self.used = Variable(Index(0))

    def has_room(self) -> Mask:
        return self._filled.value < self._capacity.in_lanes()

    def add(self, found: Mask, fill: Callable[[Index, Mask], None]) -> None:
        """Call `fill` with slots, and the lanes whose next free slot that is."""
        found, filled = found & self.has_room(), self._filled.value
        with when((found & filled.equals(self.used.value.in_lanes())).any()):
            self._clear(self.used.value)
            self.used.value += 1
        with loop(0, self.used.value) as slot:
            fill(slot, found & filled.equals(slot.in_lanes()))
        self._filled.value = filled + where(found, 1.0, 0.0)


def clear_contact(contact: Contact) -> None:
    """Fill an unused slot with finite values that produce exactly zero force."""
    contact.point, contact.gap, contact.is_on_box = zeros(3), 0.0, 0
    contact.normal, contact.tangent = UP, vector(0.0, 1.0, 0.0)
