# Makes this a repository of add-ons for Home Assistant. config.yaml describes the one that it has.
name: streamrec
