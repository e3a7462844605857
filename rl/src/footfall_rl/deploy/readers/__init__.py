"""Read exported files by each controller's rules, and drive plain MuJoCo with them.

They check the exporters, so they import nothing else of Footfall. None can talk to a real robot.
"""
