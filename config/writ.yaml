# What `npm start` serves. Paths are relative to this file, and docs/settings.md lists every setting.
data: ../data
toolsets: ./toolsets
# Applied once, to a new data folder.
seed: quickstart.yaml
