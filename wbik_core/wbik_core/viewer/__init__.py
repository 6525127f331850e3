"""The browser viewer. `session`, `chains`, `playback`, `snapshot`, `looks` and `readout` need no page or viser."""
