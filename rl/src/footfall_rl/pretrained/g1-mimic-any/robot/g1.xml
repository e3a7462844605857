<!-- Unitree G1. Masses, inertias, link offsets and joint limits are the figures that
     Unitree Robotics publishes (see NOTICE). The collision shapes are approximations. -->
<mujoco model="g1">
  <compiler angle="radian"/>
  <default>
    <geom type="capsule"/>
  </default>
  <worldbody>
    <body name="pelvis">
      <freejoint name="root"/>
      <inertial mass="3.813" pos="0 0 -0.07605" fullinertia="0.010549 0.009309 0.007918 0 2e-06 0"/>
      <geom name="pelvis" type="sphere" size="0.07" pos="0 0 -0.08"/>
      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
        <joint name="left_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.002741 0.047791 -0.02606" fullinertia="0.001811 0.0014193 0.0012812 3.68e-05 -3.44e-05 0.000171"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671"/>
          <inertial mass="1.52" pos="0.029812 -0.001045 -0.087934" fullinertia="0.0023773 0.0024123 0.0016595 -3.8e-06 -0.0003908 1.84e-05"/>
          <geom name="left_hip" size="0.06" fromto="0.02 0 0 0.02 0 -0.08"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.057709 -0.010981 -0.15078" fullinertia="0.0057774 0.0076124 0.003149 -0.0005411 -0.0023948 -0.0007072"/>
            <geom name="left_thigh" size="0.055" fromto="0 0 -0.03 -0.06 0 -0.17"/>
            <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
              <joint name="left_knee_joint" axis="0 1 0" range="-0.087267 2.8798"/>
              <inertial mass="1.932" pos="0.005457 0.003964 -0.12074" fullinertia="0.011329 0.011277 0.001517 4.8e-05 -4.5e-05 -0.000715"/>
              <geom name="left_shin" size="0.04" fromto="0.01 0 0 0.01 0 -0.26"/>
              <body name="left_ankle_pitch_link" pos="0 -9.4445e-05 -0.30001">
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236"/>
                <inertial mass="0.074" pos="-0.007269 0 0.011137" fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.026505 0 -0.016425" fullinertia="0.0002231 0.0016161 0.0016667 2e-07 8.91e-05 -1e-07"/>
                  <geom name="left_foot_inner" size="0.01" fromto="-0.05 -0.018 -0.025 0.125 -0.025 -0.025"/>
                  <geom name="left_foot_outer" size="0.01" fromto="-0.05 0.018 -0.025 0.125 0.025 -0.025"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
        <joint name="right_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.002741 -0.047791 -0.02606" fullinertia="0.001811 0.0014193 0.0012812 -3.68e-05 -3.44e-05 -0.000171"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.9671 0.5236"/>
          <inertial mass="1.52" pos="0.029812 0.001045 -0.087934" fullinertia="0.0023773 0.0024123 0.0016595 3.8e-06 -0.0003908 -1.84e-05"/>
          <geom name="right_hip" size="0.06" fromto="0.02 0 0 0.02 0 -0.08"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.057709 0.010981 -0.15078" fullinertia="0.0057774 0.0076124 0.003149 0.0005411 -0.0023948 0.0007072"/>
            <geom name="right_thigh" size="0.055" fromto="0 0 -0.03 -0.06 0 -0.17"/>
            <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
              <joint name="right_knee_joint" axis="0 1 0" range="-0.087267 2.8798"/>
              <inertial mass="1.932" pos="0.005457 -0.003964 -0.12074" fullinertia="0.011329 0.011277 0.001517 -4.8e-05 4.5e-05 0.000715"/>
              <geom name="right_shin" size="0.04" fromto="0.01 0 0 0.01 0 -0.26"/>
              <body name="right_ankle_pitch_link" pos="0 9.4445e-05 -0.30001">
                <joint name="right_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236"/>
                <inertial mass="0.074" pos="-0.007269 0 0.011137" fullinertia="8.4e-06 1.89e-05 1.26e-05 0 -2.9e-06 0"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.026505 0 -0.016425" fullinertia="0.0002231 0.0016161 0.0016667 -2e-07 8.91e-05 1e-07"/>
                  <geom name="right_foot_inner" size="0.01" fromto="-0.05 0.018 -0.025 0.125 0.025 -0.025"/>
                  <geom name="right_foot_outer" size="0.01" fromto="-0.05 -0.018 -0.025 0.125 -0.025 -0.025"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link">
        <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
        <inertial mass="0.214" pos="0.003494 0.000233 0.018034" fullinertia="0.00010673 0.00010422 0.0001625 2.7e-06 -7.63e-06 -2e-07"/>
        <body name="waist_roll_link" pos="-0.0039635 0 0.044">
          <joint name="waist_roll_joint" axis="1 0 0" range="-0.52 0.52"/>
          <inertial mass="0.086" pos="0 2.3e-05 0" fullinertia="7.079e-06 6.339e-06 8.245e-06 0 0 0"/>
          <body name="torso_link">
            <joint name="waist_pitch_joint" axis="0 1 0" range="-0.52 0.52"/>
            <inertial mass="7.818" pos="0.002032 0.00034 0.184568" fullinertia="0.1217 0.10983 0.02752 3e-05 -0.00374 -2e-05"/>
            <geom name="chest" size="0.09" fromto="0.01 0 0.08 0.01 0 0.2"/>
            <geom name="head" type="sphere" size="0.06" pos="0 0 0.43"/>
            <body name="left_shoulder_pitch_link" pos="0.0039563 0.10022 0.24778" quat="0.990264 0.139201 1.38722e-05 -9.86868e-05">
              <joint name="left_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 0.035892 -0.011628" fullinertia="0.0004291 0.000453 0.000423 -9.2e-06 6.4e-06 2.26e-05"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" quat="0.990268 -0.139172 0 0">
                <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.5882 2.2515"/>
                <inertial mass="0.643" pos="-0.000227 0.00727 -0.063243" fullinertia="0.0006177 0.0006912 0.0003894 -1e-06 8.7e-06 -5.3e-06"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 -0.002949 -0.072009" fullinertia="0.0009988 0.0010605 0.0004354 7.9e-06 0.0001412 -2.86e-05"/>
                  <geom name="left_upper_arm" size="0.035" fromto="0 0 0.05 0 0 -0.08"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="left_elbow_joint" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 0.004454 -0.010062" fullinertia="0.0002891 0.0004152 0.0004197 6.53e-05 1.72e-05 -5.6e-06"/>
                    <geom name="left_forearm" size="0.035" fromto="-0.01 0 -0.01 0.13 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00188791 -0.01">
                      <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.97222 1.97222"/>
                      <inertial mass="0.085445" pos="0.017139 0.000538 0" fullinertia="4.8215e-05 3.7229e-05 5.4821e-05 -4.245e-06 5e-09 -1e-09"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.48405" pos="0.023 -0.001117 -0.001117" fullinertia="0.0001658 0.00042954 0.00042954 -1.231e-05 1.232e-05 8.1e-07"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.254576" pos="0.070824 0.000192 0.001617" fullinertia="0.00015044 0.00064311 0.00056011 3.76e-05 -2.95e-06 3.78e-06"/>
                          <geom name="left_hand" size="0.035" fromto="0.02 0 0 0.15 -0.02 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.0039563 -0.10021 0.24778" quat="0.990264 -0.139201 1.38722e-05 9.86868e-05">
              <joint name="right_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 -0.035892 -0.011628" fullinertia="0.0004291 0.000453 0.000423 9.2e-06 6.4e-06 -2.26e-05"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" quat="0.990268 0.139172 0 0">
                <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-2.2515 1.5882"/>
                <inertial mass="0.643" pos="-0.000227 -0.00727 -0.063243" fullinertia="0.0006177 0.0006912 0.0003894 1e-06 8.7e-06 5.3e-06"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 0.002949 -0.072009" fullinertia="0.0009988 0.0010605 0.0004354 -7.9e-06 0.0001412 2.86e-05"/>
                  <geom name="right_upper_arm" size="0.035" fromto="0 0 0.05 0 0 -0.08"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="right_elbow_joint" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 -0.004454 -0.010062" fullinertia="0.0002891 0.0004152 0.0004197 -6.53e-05 1.72e-05 5.6e-06"/>
                    <geom name="right_forearm" size="0.035" fromto="-0.01 0 -0.01 0.13 0 -0.01"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00188791 -0.01">
                      <joint name="right_wrist_roll_joint" axis="1 0 0" range="-1.97222 1.97222"/>
                      <inertial mass="0.085445" pos="0.017139 -0.000538 0" fullinertia="4.8215e-05 3.7229e-05 5.4821e-05 4.245e-06 5e-09 1e-09"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="right_wrist_pitch_joint" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.48405" pos="0.023 0.001117 -0.001117" fullinertia="0.0001658 0.00042954 0.00042954 1.231e-05 1.232e-05 -8.1e-07"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="right_wrist_yaw_joint" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.254576" pos="0.070824 -0.000192 0.001617" fullinertia="0.00015044 0.00064311 0.00056011 -3.76e-05 -2.95e-06 -3.78e-06"/>
                          <geom name="right_hand" size="0.035" fromto="0.02 0 0 0.15 0.02 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="pelvis" body2="left_hip_roll_link"/>
    <exclude body1="pelvis" body2="right_hip_roll_link"/>
    <!-- These capsules stand in for the wrist too, so they overlap when it bends. -->
    <exclude body1="left_elbow_link" body2="left_wrist_yaw_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_yaw_link"/>
  </contact>
  <custom>
    <!-- As in mjlab, its limbs slide over each other without friction. -->
    <numeric name="footfall_self_friction" data="0"/>
  </custom>
</mujoco>
