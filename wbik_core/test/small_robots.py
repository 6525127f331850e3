"""URDFs written out for tests."""

import numpy as np


def joint(name, parent, child, kind="revolute", *, xyz="0 0 0", rpy="0 0 0", axis="0 0 1", span=(-3, 3), extra=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>'
        f'<limit lower="{span[0]}" upper="{span[1]}" velocity="2" effort="1"/>{extra}</joint>\n'
    )


def urdf(links, *joints):
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="0.1 0 0.05"/><mass value="1"/>{inertia}</inertial>'
    body = "".join(f'<link name="{name}">{inertial}</link>\n' for name in links.split())
    return f'<?xml version="1.0"?>\n<robot name="test">\n{body}{"".join(joints)}</robot>\n'


def random_tree(rng, size):
    """Joints of every kind, on random axes, some of them mimics."""

    def three():
        return " ".join(map(str, rng.uniform(-0.5, 0.5, 3)))

    joints = []
    for i in range(size):
        kind = rng.choice(["revolute", "prismatic", "continuous", "fixed"]) if i else "revolute"
        mimic = f'<mimic joint="j0" multiplier="{rng.uniform(-1, 1)}" offset="0.1"/>' * (i > 0 and rng.random() < 0.2)
        parent = f"l{max(0, i - rng.integers(3))}"
        joints.append(joint(f"j{i}", parent, f"l{i + 1}", kind, xyz=three(), rpy=three(), axis=three(), extra=mimic))
    return urdf(" ".join(f"l{i}" for i in range(size + 1)), *rng.permutation(np.array(joints)))


SLIDER = urdf("rail cart", joint("slide", "rail", "cart", "prismatic", axis="1 0 0", span=(0, 0.05)))
ARM = urdf(
    "base upper lower tip",
    joint("shoulder", "base", "upper"),
    joint("elbow", "upper", "lower", xyz="1 0 0"),
    joint("end", "lower", "tip", "fixed", xyz="1 0 0"),
)
