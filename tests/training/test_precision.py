import pytest
import torch
from accelerate import Accelerator

from tellmore import InputError
from tellmore.training import train
from tellmore.training.objectives import CrossEntropy
from tests.training.runs import assert_same_weights, stop_before, weights

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def in_fp16(request, fit, monkeypatch):
    """Trains in fp16. Accelerate allows that only on a GPU, so the CPU is given a scaler by hand."""

    def with_scaler(**options):
        accelerator = Accelerator(**options)
        accelerator.state._mixed_precision, accelerator.native_amp = "fp16", True
        accelerator.scaler = torch.amp.GradScaler("cpu")
        return accelerator

    if request.param == "cpu":
        monkeypatch.setattr("tellmore.training.launch.Accelerator", with_scaler)
    precision = "no" if request.param == "cpu" else "fp16"
    return lambda out, *more: fit(out, f"mixed_precision={precision}", "save_every=1", *more, device=request.param)


def overflow_at(steps, monkeypatch):
    sums = CrossEntropy.sums

    def overflowing(objective, forward, images, step):
        loss, metric = sums(objective, forward, images, step)
        return loss * (1e30 if step.number in steps else 1), metric

    monkeypatch.setattr(CrossEntropy, "sums", overflowing)


def scale(run):
    return torch.load(run / "last" / "scaler.pt")["scale"]


def test_an_overflow_in_fp16_skips_its_step_and_the_lower_scale_is_resumed(in_fp16, tmp_path, monkeypatch):
    overflow_at({5}, monkeypatch)
    in_fp16(tmp_path / "whole")
    saved = []
    for step in (5, 6):
        stop_before(step, monkeypatch)
        with pytest.raises(KeyboardInterrupt):
            in_fp16(tmp_path / "broken")
        saved.append(
            ({name: one.clone() for name, one in weights(tmp_path / "broken").items()}, scale(tmp_path / "broken"))
        )
    torch.testing.assert_close(saved[0][0], saved[1][0], rtol=0, atol=0)
    assert saved[1][1] == saved[0][1] / 2
    in_fp16(tmp_path / "broken")
    assert scale(tmp_path / "broken") == scale(tmp_path / "whole")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=2e-3)


def test_an_overflow_that_no_scale_cures_stops_the_run(in_fp16, tmp_path, monkeypatch):
    overflow_at(range(99), monkeypatch)
    with pytest.raises(InputError, match=r"at step 18, so training stopped.*mixed_precision=no"):
        in_fp16(tmp_path, "batch_size=1", "save_every=99")


def test_a_run_that_began_with_no_scaler_goes_on_with_one(in_fp16, tmp_path):
    in_fp16(tmp_path, "schedule=constant", "epochs=1")
    (tmp_path / "last" / "scaler.pt").unlink()
    assert len(in_fp16(tmp_path, "schedule=constant").history) == 2


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "bf16"), *(pytest.param("cuda", precision, marks=needs_gpu) for precision in ("bf16", "fp16"))],
)
def test_mixed_precision_changes_the_arithmetic_but_keeps_fp32_weights(fit, tmp_path, device, precision):
    plain, mixed = (
        fit(tmp_path / kind, "epochs=1", "model.feature_dropout=0", f"mixed_precision={kind}", device=device)
        for kind in ("no", precision)
    )
    assert 0 < abs(plain.history[0].loss - mixed.history[0].loss) < 0.2
    assert {value.dtype for value in weights(tmp_path / precision).values()} == {torch.float32}


@needs_gpu
@pytest.mark.parametrize("precision", ["no", "bf16"])
def test_a_run_on_a_gpu_resumes_with_its_dropout_and_its_average(fit, tmp_path, monkeypatch, precision):
    overrides = [f"mixed_precision={precision}", "model.dropout=0.3", "ema_decay=0.9", "adam_epsilon=1e-4"]
    fit(tmp_path / "whole", *overrides, device="cuda")
    stop_before(7, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", *overrides, "save_every=2", device="cuda")
    fit(tmp_path / "broken", *overrides, device="cuda", resume=True)
    assert_same_weights(tmp_path / "broken", tmp_path / "whole", 1e-4)


@needs_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("objective", ["self_critical=null", "self_critical.block_trigrams=true"])
def test_every_family_trains_on_a_gpu(start, few, tmp_path, precision, objective):
    overrides = [f"start_from={start}", objective, f"mixed_precision={precision}", "batch_size=1", "epochs=2"]
    train("self-critical", few, tmp_path / "run", overrides=overrides, device="cuda")
    before, after = weights(start, ""), weights(tmp_path / "run")
    assert all(value.isfinite().all() for value in after.values())
    assert any(not torch.equal(before[name], after[name]) for name in before)
