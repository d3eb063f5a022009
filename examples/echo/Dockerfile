FROM docker.io/library/python:3.13-alpine
COPY agent.py /
USER 65532:65532
ENTRYPOINT ["python3", "/agent.py"]
