"""Scenes, which render environments, and the registry that selects one for each class."""

from hrljax.analysis.scenes.base import Scene, create_initial_frame
from hrljax.analysis.scenes.deep_sea_treasure import DeepSeaTreasureScene
from hrljax.analysis.scenes.door_key import DoorKeyScene
from hrljax.analysis.scenes.maps import OfficeScene, RoomsScene, draw_map
from hrljax.analysis.scenes.needs import FruitScene, HomeostasisScene
from hrljax.analysis.scenes.observation import ObservationScene
from hrljax.analysis.scenes.obstacle import ObstacleScene
from hrljax.analysis.scenes.survival import SurvivalScene
from hrljax.analysis.scenes.sysadmin import SysAdminScene
from hrljax.analysis.scenes.taxi import TaxiScene
from hrljax.envs import (
    DeepSeaTreasure,
    DoorKey,
    Env,
    Fruit,
    Homeostasis,
    Obstacle,
    Office,
    Rooms,
    Survival,
    SysAdmin,
    Taxi,
)

__all__ = ["SCENES", "Scene", "create_initial_frame", "create_scene", "draw_map"]


SCENES: dict[type, type[Scene]] = {  # by environment class
    Survival: SurvivalScene,
    Homeostasis: HomeostasisScene,
    Fruit: FruitScene,
    SysAdmin: SysAdminScene,
    DoorKey: DoorKeyScene,
    DeepSeaTreasure: DeepSeaTreasureScene,
    Office: OfficeScene,
    Obstacle: ObstacleScene,
    Rooms: RoomsScene,
    Taxi: TaxiScene,
    Env: ObservationScene,
}


def create_scene(env: Env, title: str = "") -> Scene:
    """Create the scene that renders an environment.

    Args:
        env: the environment.
        title: the text above the image.

    Returns:
        The first scene in `SCENES`, by method resolution order, whose `parts` are in the state.
    """
    candidates = (SCENES[cls] for cls in type(env).__mro__ if cls in SCENES)
    scene_class = next(cls for cls in candidates if cls.prefix_in(env) is not None)
    return scene_class(env, title)
