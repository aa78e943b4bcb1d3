# Lets an overlay's `images` also reach WEIR_IMAGE, the image of the pods that the operator makes.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
