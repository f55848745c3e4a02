FROM python:3.14-slim

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --constraint requirements-dev.txt ".[server]" \
    && rm -rf /src \
    && useradd --create-home --uid 10001 markerlens \
    && install -d -o markerlens -m 700 /data

USER markerlens
WORKDIR /data
ENV MARKERLENS_HOME=/data NUMBA_CACHE_DIR=/data/compiled
EXPOSE 8000
CMD ["markerlens", "--help"]
