def constant(env):
    return 0.25
