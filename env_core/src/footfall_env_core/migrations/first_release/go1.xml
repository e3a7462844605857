<!-- Unitree Go1. Masses, inertias, link offsets and joint limits are the figures that
     Unitree Robotics publishes (see NOTICE). The collision shapes are approximations. -->
<mujoco model="go1">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule"/>
  </default>
  <worldbody>
    <body name="trunk">
      <freejoint name="root"/>
      <inertial mass="5.204" pos="0.0223 0.002 -0.0005" fullinertia="0.016813 0.06301 0.071655 -0.00023 -0.000295 -4.2e-05"/>
      <geom name="trunk" type="box" size="0.13 0.09 0.05"/>
      <geom name="head" type="sphere" size="0.06" pos="0.24 0 0"/>
      <body name="FR_hip" pos="0.1881 -0.04675 0">
        <joint name="FR_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="-0.004917 0.007626 -8.9e-05" fullinertia="0.00039938 0.00073342 0.00046842 1.459e-05 1.25e-06 -1.58e-06"/>
        <geom name="FR_hip" type="sphere" size="0.05" pos="0 -0.03 0"/>
        <body name="FR_thigh" pos="0 -0.08 0">
          <joint name="FR_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003047 0.019315 -0.0305" fullinertia="0.0045988 0.0046892 0.0008174 -6.14e-05 -0.0002275 -0.0006108"/>
          <geom name="FR_thigh" size="0.018" fromto="-0.015 0 -0.02 -0.008 0 -0.195"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.0014845 0.0014976 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom name="FR_calf" size="0.01" fromto="0 0 0 0.02 0 -0.15"/>
            <geom name="FR_foot" type="sphere" size="0.023" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.1881 0.04675 0">
        <joint name="FL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="-0.004917 -0.007626 -8.9e-05" fullinertia="0.00039938 0.00073342 0.00046842 -1.459e-05 1.25e-06 1.58e-06"/>
        <geom name="FL_hip" type="sphere" size="0.05" pos="0 0.03 0"/>
        <body name="FL_thigh" pos="0 0.08 0">
          <joint name="FL_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003047 -0.019315 -0.0305" fullinertia="0.0045988 0.0046892 0.0008174 6.14e-05 -0.0002275 0.0006108"/>
          <geom name="FL_thigh" size="0.018" fromto="-0.015 0 -0.02 -0.008 0 -0.195"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.0014845 0.0014976 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom name="FL_calf" size="0.01" fromto="0 0 0 0.02 0 -0.15"/>
            <geom name="FL_foot" type="sphere" size="0.023" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1881 -0.04675 0">
        <joint name="RR_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="0.004917 0.007626 -8.9e-05" fullinertia="0.00039938 0.00073342 0.00046842 -1.459e-05 -1.25e-06 -1.58e-06"/>
        <geom name="RR_hip" type="sphere" size="0.05" pos="0 -0.03 0"/>
        <body name="RR_thigh" pos="0 -0.08 0">
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003047 0.019315 -0.0305" fullinertia="0.0045988 0.0046892 0.0008174 -6.14e-05 -0.0002275 -0.0006108"/>
          <geom name="RR_thigh" size="0.018" fromto="-0.015 0 -0.02 -0.008 0 -0.195"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.0014845 0.0014976 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom name="RR_calf" size="0.01" fromto="0 0 0 0.02 0 -0.15"/>
            <geom name="RR_foot" type="sphere" size="0.023" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1881 0.04675 0">
        <joint name="RL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <inertial mass="0.68" pos="0.004917 -0.007626 -8.9e-05" fullinertia="0.00039938 0.00073342 0.00046842 1.459e-05 -1.25e-06 1.58e-06"/>
        <geom name="RL_hip" type="sphere" size="0.05" pos="0 0.03 0"/>
        <body name="RL_thigh" pos="0 0.08 0">
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <inertial mass="1.009" pos="-0.003047 -0.019315 -0.0305" fullinertia="0.0045988 0.0046892 0.0008174 6.14e-05 -0.0002275 0.0006108"/>
          <geom name="RL_thigh" size="0.018" fromto="-0.015 0 -0.02 -0.008 0 -0.195"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.0014845 0.0014976 3.61e-05 -6e-07 -1.77e-05 -3.6e-06"/>
            <geom name="RL_calf" size="0.01" fromto="0 0 0 0.02 0 -0.15"/>
            <geom name="RL_foot" type="sphere" size="0.023" pos="0 0 -0.213"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
