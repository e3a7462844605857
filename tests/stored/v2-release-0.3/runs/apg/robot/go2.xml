<!-- Unitree Go2. Masses, inertias, link offsets and joint limits are the figures that
     Unitree Robotics publishes (see NOTICE). The collision shapes are approximations. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule"/>
  </default>
  <worldbody>
    <body name="base_link">
      <freejoint name="root"/>
      <inertial mass="6.921" pos="0.021112 0 -0.005366" fullinertia="0.02448 0.09808 0.107 0.00012 0.00148 -3e-05"/>
      <geom name="trunk" type="box" size="0.188 0.047 0.057"/>
      <geom name="head" size="0.048" fromto="0.285 0 0.01 0.293 0 -0.06"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="-0.0054 0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 -3.01e-06 1.11e-06 -1.42e-06"/>
        <geom name="FL_hip" type="sphere" size="0.046" pos="0 0.08 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <geom name="FL_thigh" size="0.016" fromto="0 0 -0.02 0 0 -0.2"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 -0.000622 -0.141417" fullinertia="0.0014635 0.00149 5.33e-05 2e-07 6e-06 1.22e-05"/>
            <geom name="FL_calf" size="0.012" fromto="0 0 0 0.02 0 -0.16"/>
            <geom name="FL_foot" type="sphere" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="-0.0054 -0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 3.01e-06 1.11e-06 1.42e-06"/>
        <geom name="FR_hip" type="sphere" size="0.046" pos="0 -0.08 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <geom name="FR_thigh" size="0.016" fromto="0 0 -0.02 0 0 -0.2"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 0.000622 -0.141417" fullinertia="0.0014635 0.00149 5.33e-05 -2e-07 6e-06 -1.22e-05"/>
            <geom name="FR_calf" size="0.012" fromto="0 0 0 0.02 0 -0.16"/>
            <geom name="FR_foot" type="sphere" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="0.0054 0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 3.01e-06 -1.11e-06 -1.42e-06"/>
        <geom name="RL_hip" type="sphere" size="0.046" pos="0 0.08 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <geom name="RL_thigh" size="0.016" fromto="0 0 -0.02 0 0 -0.2"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 -0.000622 -0.141417" fullinertia="0.0014635 0.00149 5.33e-05 2e-07 6e-06 1.22e-05"/>
            <geom name="RL_calf" size="0.012" fromto="0 0 0 0.02 0 -0.16"/>
            <geom name="RL_foot" type="sphere" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="0.0054 -0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 -3.01e-06 -1.11e-06 1.42e-06"/>
        <geom name="RR_hip" type="sphere" size="0.046" pos="0 -0.08 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <geom name="RR_thigh" size="0.016" fromto="0 0 -0.02 0 0 -0.2"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 0.000622 -0.141417" fullinertia="0.0014635 0.00149 5.33e-05 -2e-07 6e-06 -1.22e-05"/>
            <geom name="RR_calf" size="0.012" fromto="0 0 0 0.02 0 -0.16"/>
            <geom name="RR_foot" type="sphere" size="0.022" pos="-0.002 0 -0.213"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
