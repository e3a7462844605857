"""The physics. Start at `step`.

Spheres and capsules have MuJoCo's contacts with each other and with all ground. That includes a
flaw: a foot that sinks into a heightfield by more than its radius catches on the sides of the
cells. It is kept because a policy that trained without it falls on MuJoCo.

These contacts differ from MuJoCo's. A *solid* is a box, a cylinder, an ellipsoid or a mesh.

- A mesh on a plane has its deepest vertex, and up to three more that span the widest patch.
- A solid on a heightfield has one for each triangle, along the triangle's normal. MuJoCo's are
  along the shortest way out, which may be sideways.
- A solid on one of the ground's boxes has one for each of its corners or lowest points in the box,
  and two for each of the box's edges in it. MuJoCo has one patch, along the shortest way out.
- A shape has any number with a heightfield, where MuJoCo keeps 50. The cells' sides reach down
  without end, where MuJoCo's end at the base, 1 m down.
- Any other pair within the robot has one, at the deepest point, whose direction may differ in a
  deep overlap. MuJoCo has several where flat sides meet.
"""
