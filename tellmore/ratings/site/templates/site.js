"use strict";

// The pages work without this script.

// The second half of a double click may land on the next page, and is not meant for it.
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", (event) => {
    if (event.detail > 1) event.preventDefault();
  });
}

// A slider is sent as a number box, which can be empty. A range input always has a value, so the state
// "not answered" is kept here, and the value is taken out of the form while that state holds.
function makeSlider(question) {
  const [input, label, output, clear] = ["input", "label", "output", ".clear"].map((part) => question.querySelector(part));
  const [min, max, given] = [Number(input.min), Number(input.max), input.value];
  const show = (answered) => {
    if (!answered) input.value = (min + max) / 2;
    question.classList.toggle("unanswered", !answered);
    output.textContent = answered ? input.value : "Not answered";
    input.setAttribute("aria-valuetext", output.textContent);
    if (clear) clear.hidden = !answered;
  };
  input.type = "range";
  const round = 10 ** Math.floor(Math.log10((max - min) / 50)); // so that the whole numbers of -3 to 3 can be chosen
  input.step = Number.isInteger(Number(((max - min) / round / 2).toFixed(6))) ? round : (max - min) / 100;
  input.value = given;
  show(given !== "" && Number(given) >= min && Number(given) <= max);
  question.classList.add("sliding");

  // A click, a tap or Space chooses the resting position, where the value does not change and no input event comes.
  for (const event of ["input", "change", "click", "pointerup"]) input.addEventListener(event, () => show(true));
  input.addEventListener("keydown", (event) => {
    if (![" ", "Delete", "Backspace"].includes(event.key)) return;
    event.preventDefault();
    show(event.key === " ");
  });
  label.addEventListener("click", (event) => {
    event.preventDefault(); // the browser would pass this click on to the slider
    input.focus();
  });
  clear?.addEventListener("click", () => {
    show(false);
    input.focus();
  });
  input.form.addEventListener("formdata", (event) => {
    if (question.classList.contains("unanswered")) event.formData.delete(input.name);
  });
}
if ("FormDataEvent" in window) document.querySelectorAll(".slider").forEach(makeSlider);

const box = document.querySelector("[name=unrelated]");
if (box) {
  const disableRatings = () => {
    for (const question of document.querySelectorAll(".rating")) {
      question.classList.toggle("off", box.checked);
      for (const control of question.querySelectorAll("input, button")) control.disabled = box.checked;
    }
  };
  box.addEventListener("change", disableRatings);
  addEventListener("pageshow", disableRatings);
  // People press Enter to tick a box, and the browser would save the page with the box empty.
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || (box.checked && !event.repeat)) return;
    event.preventDefault();
    if (!box.checked) box.click();
  });
}
