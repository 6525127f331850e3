"""The headset node: a head, two hands and a joystick in; task goals and finger commands out."""
