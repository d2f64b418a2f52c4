# Build from the top of the checkout: docker build -f compose/Dockerfile .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY condorwatch condorwatch
COPY models models
COPY producers producers
COPY streams streams
RUN python -m venv /opt/condorwatch && /opt/condorwatch/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/condorwatch condorwatch \
    && install -d -o condorwatch -g condorwatch -m 700 /var/lib/condorwatch
COPY --from=build /opt/condorwatch /opt/condorwatch
ENV PATH=/opt/condorwatch/bin:$PATH CONDORWATCH_STATE_DIR=/var/lib/condorwatch
USER 10001
WORKDIR /var/lib/condorwatch
ENTRYPOINT ["condorwatch"]
