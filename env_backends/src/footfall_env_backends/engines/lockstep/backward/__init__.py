"""Lockstep's backward pass: from the adjoints of a step's results to those of its inputs.

A substep solves M a + bias = force + J'f for the accelerations `a`, where each active row's force
`f` is linear in them, and then takes t from (M + hD) t = M a. Given the adjoint `g` of the new
velocity, two linear solves give the multipliers of those equations:

    (M + hD) mu = h g                  `damped` in the code
    (M + J'KJ) lambda = M mu           `virtual`

The adjoints of the state are then the derivatives of one virtual power, with both multipliers, both
accelerations and the set of active rows held:

    lambda' (force + J'f - M a - bias) - mu' M (t - a) - h mu' D t

So no pass of the solver is differentiated or repeated. The tape holds each substep's state and `a`.
All else is quicker to work out again than to fetch from memory. Start reading at `routines`.

Besides the active rows, the saturated motors and each env's parameters, these are held constant:

- The normal of a contact with a heightfield. That is exact on a triangle's face, and leaves out the
  normal's turning on an edge.
- The point and the normal where a box, cylinder, ellipsoid or mesh meets an edge of the ground's
  boxes. The slope of the gap is exact, and the contact does not slide along the shape.
- The curvature where such a shape touches another part of the robot: each counts as a ball there.
  The slope of the gap is exact, and those of the point and the normal are not.
"""
