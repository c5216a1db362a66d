"""The `Env` protocol, the built-in environments, and adapters for other libraries' environments."""

from hrljax.envs.base import BY_NAME, Env, Outcome
from hrljax.envs.deep_sea_treasure import DeepSeaTreasure
from hrljax.envs.door_key import DoorKey
from hrljax.envs.finite import Finite, Transitions
from hrljax.envs.fruit import Fruit
from hrljax.envs.gymnasium import Gym
from hrljax.envs.gymnax import Gymnax
from hrljax.envs.homeostasis import Homeostasis
from hrljax.envs.obstacle import Obstacle
from hrljax.envs.office import Office
from hrljax.envs.reward_machine import RewardMachine
from hrljax.envs.rooms import FourRooms, Maze, Rooms
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.envs.survival import SimpleSurvival, Survival
from hrljax.envs.sysadmin import SysAdmin
from hrljax.envs.taxi import Taxi
from hrljax.envs.wrappers import Binned, OneHot, Wrapper

BY_NAME |= {
    "survival": Survival,
    "simple-survival": SimpleSurvival,
    "homeostasis": Homeostasis,
    "fruit": Fruit,
    "sysadmin": SysAdmin,
    "door-key": DoorKey,
    "deep-sea-treasure": DeepSeaTreasure,
    "office": Office,
    "taxi": Taxi,
    "rooms": Rooms,
    "maze": Maze,
    "four-rooms": FourRooms,
    "obstacle": Obstacle,
    "gym": Gym,
    "gymnax": Gymnax,
    "binned": Binned,
    "one-hot": OneHot,
    "reward-machine": RewardMachine,
}

__all__ = [
    "Binned",
    "DeepSeaTreasure",
    "DoorKey",
    "Env",
    "Finite",
    "FourRooms",
    "Fruit",
    "Gym",
    "Gymnax",
    "Homeostasis",
    "Maze",
    "Need",
    "Obstacle",
    "Office",
    "OneHot",
    "Outcome",
    "RewardMachine",
    "Rooms",
    "SimpleSurvival",
    "Spec",
    "Survival",
    "SysAdmin",
    "Taxi",
    "Transitions",
    "Variable",
    "Wrapper",
]
