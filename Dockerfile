FROM python:3.15-slim

# With TORCH_INDEX set to PyTorch's index of CPU builds, the image is several gigabytes smaller.
ARG TORCH_INDEX=""
ENV PIP_NO_CACHE_DIR=1 ODDSIGHT_CACHE=/cache ODDSIGHT_MODELS=/models HF_HOME=/cache/hub
COPY constraints.txt /oddsight/
RUN pip install -c /oddsight/constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchvision

COPY pyproject.toml README.md LICENSE /oddsight/
COPY src /oddsight/src
COPY scripts/fetch_pose_model.py /oddsight/
RUN pip install -c /oddsight/constraints.txt "/oddsight[live]" && python /oddsight/fetch_pose_model.py \
    && useradd --create-home --uid 1000 oddsight && install -d -o oddsight /cache /site

USER oddsight
WORKDIR /site
EXPOSE 8420
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8420/healthz').raise_for_status()"]
ENTRYPOINT ["oddsight"]
CMD ["watch", "--host", "0.0.0.0"]
