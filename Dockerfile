FROM python:3.11.14-slim-bookworm AS build
WORKDIR /src
COPY . .
# Only wheels are installed, so the image needs no compiler.
RUN python -m venv /opt/corral \
    && /opt/corral/bin/pip install --no-cache-dir --constraint constraints.txt setuptools \
    && /opt/corral/bin/pip install --no-cache-dir --constraint constraints.txt \
        --no-build-isolation --only-binary :all: . \
    && /opt/corral/bin/pip uninstall --yes setuptools pip

FROM python:3.11.14-slim-bookworm
COPY --from=build /opt/corral /opt/corral
ENV PATH=/opt/corral/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
USER 65532:65532
EXPOSE 9080 9089
CMD ["corral", "--help"]
