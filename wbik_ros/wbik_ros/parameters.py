"""Read a node's parameters through a schema, and declare them."""

import math
import posixpath
from array import array
from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from wbik_core.config.parameter import Parameter, text
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.errors import ConfigError
from wbik_ros.rclpy_internals import FastNode

# The parameters of a node that works beside a controller.
CONTROLLER = {
    "config": text("", "The controller's parameter file, which gives the model and the tasks."),
    "controller": text("wbik", "The controller node's name: relative to this node's namespace, or in full."),
    "urdf": text("", "Replaces the config's model."),
    "srdf": text("", "Replaces the config's SRDF."),
}


class ConfiguredNode(FastNode):
    """A node whose parameters are checked as a whole, so that a misspelt one is an error. They are read-only."""

    def __init__(self, name: str, schema: Mapping[str, Parameter], **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        given = {
            key: list(value) if isinstance(value := parameter.value, array) else value
            for key, parameter in self.get_parameters_by_prefix("").items()
            if not key.startswith(_ROS_OWN)
        }
        self.config = Config(given, schema)
        for key, parameter in self.config.declared.items():
            if key in given:
                self.undeclare_parameter(key)
            value = self.config[key]
            self.declare_parameter(key, None if value == [] else value, _descriptor(parameter), ignore_override=True)

    def controller_parameters(self) -> dict[str, Any]:
        """The controller's parameters, for a node whose schema includes `CONTROLLER`."""
        if not self.config["config"]:
            raise ConfigError("set config to the controller's parameter file: --ros-args -p config:=FILE")
        node = posixpath.join(self.get_namespace().removesuffix("/"), self.config["controller"])
        models = {key: self.config[key] for key in ("urdf", "srdf") if self.config[key]}
        return read_parameter_file(self.config["config"], node) | models

    def now(self) -> float:
        return self.nanoseconds() * 1e-9


_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def _descriptor(parameter: Parameter) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=parameter.description, additional_constraints=parameter.allowed, read_only=True, dynamic_typing=True
    )
    if parameter.kind == "integer":
        descriptor.integer_range = [IntegerRange(from_value=int(parameter.low), to_value=int(parameter.high), step=1)]
    elif parameter.kind == "number" and math.isfinite(parameter.low):
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=float(parameter.low), to_value=float(parameter.high))
        ]
    return descriptor
