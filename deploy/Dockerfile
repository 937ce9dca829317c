# From the project's root: docker build -f deploy/Dockerfile -t dbsleuth:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/dbsleuth
COPY deploy/requirements.txt deploy/
RUN /opt/dbsleuth/bin/pip install --no-cache-dir --no-deps -r deploy/requirements.txt
COPY . .
RUN /opt/dbsleuth/bin/pip install --no-cache-dir --no-deps . && /opt/dbsleuth/bin/pip check

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home dbsleuth
COPY --from=build /opt/dbsleuth /opt/dbsleuth
ENV PATH=/opt/dbsleuth/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/dbsleuth
EXPOSE 8420 9464
ENTRYPOINT ["dbsleuth"]
CMD ["api", "--host", "0.0.0.0", "--port", "8420"]
