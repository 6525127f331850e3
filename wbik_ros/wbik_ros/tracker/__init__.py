"""The tracker node: it plays a clip or a recording on the headset node's topics."""
