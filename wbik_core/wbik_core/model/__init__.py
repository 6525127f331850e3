"""Robot models: URDF, MJCF or Pinocchio is read into a `Description`, from which a `Robot` is built."""
