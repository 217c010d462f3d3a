# Ilinykh and Dobnik (2022), section 7.
format: 1
title: Rate descriptions of pictures
instructions: |
  Each page shows a picture and a text about it. Look at the picture, read the whole text, and answer three questions
  from 1 (the worst) to 5 (the best).

  Judge what the text says, not its capital letters or punctuation. You may see a picture again with another text.
questions:
  - name: relevance
    text: "Relevance: does the text describe relevant and important objects?"
    low: Not at all
    high: Completely
  - name: correctness
    text: "Correctness: does the text describe objects correctly, with the right words?"
    low: Not at all
    high: Completely
  - name: composition
    text: "Composition: do the descriptions of objects follow each other naturally?"
    low: Not at all
    high: Completely
images: 41
systems: 6
human: reference
ratings_per_item: 3
trials: 15
