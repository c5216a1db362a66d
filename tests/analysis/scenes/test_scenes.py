import numpy as np

from hrljax import analysis
from hrljax.analysis import scenes
from hrljax.envs import DeepSeaTreasure, DoorKey, Survival, SysAdmin, door_key
from tests.analysis.survival_subclasses import NestedSurvival, PackedSurvival


def render_initial_frame(env):
    return scenes.create_scene(env).frame(scenes.create_initial_frame(env))


def test_subclass_with_nested_state_renders_like_base_class():
    actual = render_initial_frame(NestedSurvival(start=(1, 4)))
    np.testing.assert_array_equal(actual, render_initial_frame(Survival(start=(1, 4))))


def test_subclass_without_required_fields_falls_back_to_observation_scene():
    assert isinstance(scenes.create_scene(PackedSurvival()), scenes.ObservationScene)


def test_registered_scene_is_used(monkeypatch):
    class PositionScene(scenes.Scene):
        parts = ("x", "y")

        def build(self):
            return [self.figure.text(0.5, 0.5, "")]

        def show(self, step):
            self.moving[0].set_text(f"{self.part(step, 'x')}, {self.array(step, 'y')}")

    monkeypatch.setitem(scenes.SCENES, NestedSurvival, PositionScene)
    assert analysis.picture_of(NestedSurvival(start=(1, 4))).texts[-1].get_text() == "1, 4"


def test_door_key_agent_points_along_its_heading():
    scene = scenes.create_scene(DoorKey())
    frame = scenes.create_initial_frame(scene.env)
    for heading, direction in enumerate(door_key.HEADINGS):
        scene.show(frame.assign({"world.heading": heading}))
        tip = scene.agent.get_patch_transform().transform(scene.agent.get_path().vertices[0])
        np.testing.assert_allclose((tip - scene.agent.xy) / 0.4, direction, atol=1e-9)


def test_sysadmin_scene_shows_a_machine_that_is_down():
    scene = scenes.create_scene(SysAdmin(3))
    frame = scenes.create_initial_frame(scene.env)
    frame["world.up"] = frame["world.up"].copy(data=[True, False, True])
    scene.show(frame)
    first, second, third = (machine.get_facecolor() for machine in scene.machines)
    assert first == third != second


def test_deep_sea_treasure_scene_labels_each_treasure():
    (ax,) = analysis.picture_of(DeepSeaTreasure()).axes
    labels = {text.get_position(): text.get_text() for text in ax.texts}
    assert len(labels) == 10 and labels[0, 1] == "0.7" and labels[9, 10] == "23.7"
