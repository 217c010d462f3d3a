# Kreiss et al. (2022), section 5 and appendix C.
format: 1
title: Rate texts about pictures
instructions: |
  Each page shows a picture and a short text. Answer two questions about the text by moving the sliders.

  Some texts have nothing to do with their picture. For those, tick the box under the sliders instead.
questions:
  - name: imagine
    type: slider
    text: How useful would the text alone be to help someone who cannot see the picture imagine it?
    low: Not useful
    high: Very useful
  - name: learn
    type: slider
    text: How much did you learn from the text that you could not have learned from the picture?
    low: Nothing
    high: A lot
shuffle_questions: true
unrelated: Can't say because image and text seem to be unrelated
images: 300
human: description_and_caption
ratings_per_item: null
trials: 32
repeat_images: false
balanced: true
attention_checks:
  - A plate of pancakes with blueberries next to a yellow toy robot
  - Two penguins sitting in a purple bathtub in a library
closing:
  - name: languages
    type: text
    text: What is your native language? Name all of them if you have several.
  - name: understood
    type: choice
    text: Do you think that you understood the task and did it correctly?
    choices: [Yes, No, I was confused]
  - name: comments
    type: text
    text: Is there anything else that you would like to tell us?
    optional: true
