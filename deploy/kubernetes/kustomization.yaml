# Set the image and the store, make the secret, then: kubectl apply -k deploy/kubernetes
#   kubectl create secret generic agentdiff --from-literal=AGENTDIFF_TOKEN=$(openssl rand -hex 32) \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - collector.yaml
  - web.yaml
images:
  - name: agentdiff
    newName: agentdiff # where you pushed the image of deploy/Dockerfile
    newTag: 0.1.0
configMapGenerator:
  - name: agentdiff
    literals:
      - AGENTDIFF_STORE=s3://your-bucket/agentdiff
      - AWS_REGION=us-east-1
