"""The browser viewer. `session`, `limb_ik`, `playback`, `snapshot`, `appearance` and `readout` need no viser."""
