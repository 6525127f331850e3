"""The JavaScript that a page runs, for what viser has no option for."""

# viser's number boxes turn "-0" into "0" as it is typed, which loses the sign of "-0.25". So they get no such input.
# Of what is done within 50 ms viser sends only the last, so a form waits until what was typed has gone.
# A press on a timeline types its time into the box of the slider that it names. Entering that box stops play.
SCRIPT = """
if (!window.wbikLoaded) {
  window.wbikLoaded = true;
  addEventListener("input", event => {
    if (event.target.matches(".mantine-NumberInput-input") && /^-0*\\.?0*$/.test(event.target.value)) {
      event.stopPropagation();
    }
  }, true);
  addEventListener("submit", event => {
    if (!event.isTrusted) return;
    event.preventDefault();
    event.stopPropagation();
    setTimeout(() => event.target.dispatchEvent(new Event("submit", {bubbles: true, cancelable: true})), 120);
  }, true);
  addEventListener("focusin", event => {
    const {slider, play} = document.querySelector("[data-slider]")?.dataset ?? {};
    const plays = document.getElementById(play);
    if (plays?.checked && document.getElementById(slider).parentElement.contains(event.target)) plays.click();
  });
  for (const kind of ["pointerdown", "pointermove"]) addEventListener(kind, event => {
    const timeline = event.buttons === 1 && event.target.closest?.("[data-slider]");
    if (!timeline) return;
    const {left, width} = timeline.getBoundingClientRect(), {slider, duration} = timeline.dataset;
    const box = document.getElementById(slider).parentElement.querySelector(".mantine-NumberInput-input");
    const time = (event.clientX - left) / width * duration;
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(box, time.toFixed(3));
    box.dispatchEvent(new Event("input", {bubbles: true}));
  });
}
"""
