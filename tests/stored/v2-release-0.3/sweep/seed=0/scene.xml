<mujoco model="go2">
  <compiler angle="radian"/>

  <option timestep="0.01" tolerance="1e-06" integrator="implicitfast" iterations="10" ls_iterations="20"/>

  <default>
    <geom type="capsule"/>
  </default>

  <worldbody>
    <geom name="ground" size="0 0 1" type="plane" contype="0"/>
    <body name="base_link">
      <inertial pos="0.021112 0 -0.005366" quat="-0.000506564 0.713415 -0.00168369 0.70074" mass="6.921" diaginertia="0.107027 0.0980801 0.0244533"/>
      <joint name="root" type="free"/>
      <geom name="trunk" size="0.188 0.047 0.057" type="box" conaffinity="0"/>
      <geom name="head" size="0.048 0.0352278" pos="0.289 0 -0.025" quat="0.998382 0 -0.0568653 0" conaffinity="0"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial pos="-0.0054 0.00194 -0.000105" quat="0.497014 0.499245 0.505462 0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="FL_hip_joint" range="-1.0472 1.0472" armature="0.01" axis="1 0 0"/>
        <geom name="FL_hip" size="0.046" pos="0 0.08 0" type="sphere" conaffinity="0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.0847635 -0.0200632 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="FL_thigh_joint" range="-1.5708 3.4907" armature="0.01" axis="0 1 0"/>
          <geom name="FL_thigh" size="0.016 0.09" pos="0 0 -0.11" conaffinity="0"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 -0.000622 -0.141417" quat="0.710435 0.00151932 -0.0044982 0.703747" mass="0.241352" diaginertia="0.00149011 0.00146352 5.31709e-05"/>
            <joint name="FL_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0"/>
            <geom name="FL_calf" size="0.012 0.0806226" pos="0.01 0 -0.08" quat="0.998068 0 -0.0621374 0" conaffinity="0"/>
            <geom name="FL_foot" size="0.022" pos="-0.002 0 -0.213" type="sphere" conaffinity="0"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial pos="-0.0054 -0.00194 -0.000105" quat="0.498237 0.505462 0.499245 0.497014" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="FR_hip_joint" range="-1.0472 1.0472" armature="0.01" axis="1 0 0"/>
        <geom name="FR_hip" size="0.046" pos="0 -0.08 0" type="sphere" conaffinity="0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.551623 -0.0200632 0.0847635 0.829533" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="FR_thigh_joint" range="-1.5708 3.4907" armature="0.01" axis="0 1 0"/>
          <geom name="FR_thigh" size="0.016 0.09" pos="0 0 -0.11" conaffinity="0"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 0.000622 -0.141417" quat="0.703747 -0.0044982 0.00151932 0.710435" mass="0.241352" diaginertia="0.00149011 0.00146352 5.31709e-05"/>
            <joint name="FR_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0"/>
            <geom name="FR_calf" size="0.012 0.0806226" pos="0.01 0 -0.08" quat="0.998068 0 -0.0621374 0" conaffinity="0"/>
            <geom name="FR_foot" size="0.022" pos="-0.002 0 -0.213" type="sphere" conaffinity="0"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial pos="0.0054 0.00194 -0.000105" quat="0.505462 0.498237 0.497014 0.499245" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="RL_hip_joint" range="-1.0472 1.0472" armature="0.01" axis="1 0 0"/>
        <geom name="RL_hip" size="0.046" pos="0 0.08 0" type="sphere" conaffinity="0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.0847635 -0.0200632 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="RL_thigh_joint" range="-0.5236 4.5379" armature="0.01" axis="0 1 0"/>
          <geom name="RL_thigh" size="0.016 0.09" pos="0 0 -0.11" conaffinity="0"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 -0.000622 -0.141417" quat="0.710435 0.00151932 -0.0044982 0.703747" mass="0.241352" diaginertia="0.00149011 0.00146352 5.31709e-05"/>
            <joint name="RL_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0"/>
            <geom name="RL_calf" size="0.012 0.0806226" pos="0.01 0 -0.08" quat="0.998068 0 -0.0621374 0" conaffinity="0"/>
            <geom name="RL_foot" size="0.022" pos="-0.002 0 -0.213" type="sphere" conaffinity="0"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial pos="0.0054 -0.00194 -0.000105" quat="0.499245 0.497014 0.498237 0.505462" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="RR_hip_joint" range="-1.0472 1.0472" armature="0.01" axis="1 0 0"/>
        <geom name="RR_hip" size="0.046" pos="0 -0.08 0" type="sphere" conaffinity="0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.551623 -0.0200632 0.0847635 0.829533" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="RR_thigh_joint" range="-0.5236 4.5379" armature="0.01" axis="0 1 0"/>
          <geom name="RR_thigh" size="0.016 0.09" pos="0 0 -0.11" conaffinity="0"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 0.000622 -0.141417" quat="0.703747 -0.0044982 0.00151932 0.710435" mass="0.241352" diaginertia="0.00149011 0.00146352 5.31709e-05"/>
            <joint name="RR_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0"/>
            <geom name="RR_calf" size="0.012 0.0806226" pos="0.01 0 -0.08" quat="0.998068 0 -0.0621374 0" conaffinity="0"/>
            <geom name="RR_foot" size="0.022" pos="-0.002 0 -0.213" type="sphere" conaffinity="0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <general name="FL_hip_joint" joint="FL_hip_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="FL_thigh_joint" joint="FL_thigh_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="FL_calf_joint" joint="FL_calf_joint" forcerange="-45.43 45.43" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="FR_hip_joint" joint="FR_hip_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="FR_thigh_joint" joint="FR_thigh_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="FR_calf_joint" joint="FR_calf_joint" forcerange="-45.43 45.43" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RL_hip_joint" joint="RL_hip_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RL_thigh_joint" joint="RL_thigh_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RL_calf_joint" joint="RL_calf_joint" forcerange="-45.43 45.43" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RR_hip_joint" joint="RR_hip_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RR_thigh_joint" joint="RR_thigh_joint" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
    <general name="RR_calf_joint" joint="RR_calf_joint" forcerange="-45.43 45.43" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -0.8"/>
  </actuator>
</mujoco>
