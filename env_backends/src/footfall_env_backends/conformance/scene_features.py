"""A scene feature is carried over or refused by name. None is dropped."""

import numpy as np

from footfall_env_backends.conformance import scenes
from footfall_env_backends.conformance.contacts import refuses
from footfall_env_backends.conformance.rig import Subject

_FEATURES = (*scenes.FLIGHT_FEATURES, *scenes.SHAPE_FEATURES)
_STEPS = 5


def _declared(subject: Subject) -> tuple[str, ...]:
    """The features that the backend declares. One scene holds them all, so it compiles once."""
    return tuple(name for name in _FEATURES if name in subject.capabilities.features)


def check_undeclared_features_are_refused(subject: Subject) -> None:
    for name in _FEATURES:
        refuses(subject, scenes.featured((name,)), name)


def check_declared_features_act_in_flight(subject: Subject) -> None:
    """The engine must be far nearer MuJoCo than MuJoCo is to itself without any one feature."""
    declared = _declared(subject)
    rig = subject.rig(scenes.featured(declared)).tumble()
    rig.targets += 0.3
    state, expected = rig.start().run(_STEPS), rig.expected(_STEPS)
    error = np.abs(state.qpos - expected.qpos).max()
    for name in (name for name in declared if name in scenes.FLIGHT_FEATURES):
        without = scenes.featured(tuple(other for other in declared if other != name))
        effect = np.abs(rig.expected(_STEPS, without).qpos - expected.qpos).max()
        assert error < effect / 4, f"off by {error:.2g}, where {name} account for {effect:.2g}"


def check_importer_traps(subject: Subject) -> None:
    """Fly a model that importers tend to misread, as in an armature from a default class."""
    # This scene has the traps too, and is compiled already.
    colliding = "self-collision" in subject.capabilities.features
    scene = scenes.self_colliding() if colliding else scenes.featured(())
    subject.rig(scene).tumble().assert_flies_as_expected(_STEPS)


def check_declared_shapes_collide(subject: Subject) -> None:
    """Sinking from above, the added shapes reach the ground while the feet are still clear."""
    rig = subject.rig(scenes.featured(_declared(subject))).stand(height=0.06)
    rig.qvel[:, 2] = -1.5
    touched = rig.start().run(1).contact_force_w.any(axis=2)
    expected = rig.expected(1).contact_force_w.any(axis=2)
    shapes = set(scenes.SHAPE_FEATURES) & set(subject.capabilities.features)
    assert (touched.sum(axis=1) == len(shapes)).all(), f"not every one of {shapes} touched"
    assert (touched == expected).all(), "the wrong bodies touched"
