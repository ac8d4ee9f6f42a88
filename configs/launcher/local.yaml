# One job after another, on this machine.
launcher: {kind: local}
