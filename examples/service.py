"""Serve a saved model over HTTP: SKNLP_MODEL=model.sknlp uvicorn service:app --app-dir examples"""

import os
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI
from pydantic import BaseModel, Field

import sknlp


class Texts(BaseModel):
    # The limits bound the time and the memory of one request.
    texts: Annotated[list[Annotated[str, Field(max_length=10_000)]], Field(min_length=1, max_length=256)]


def as_json(answer):
    """Entities with their field names. Classes and opinions on categories are plain already."""
    if isinstance(answer, sknlp.Entity):
        return answer._asdict()
    return list(map(as_json, answer)) if isinstance(answer, list) else answer


@asynccontextmanager
async def lifespan(app):
    # uvicorn opens the port only after this, so whatever reaches the service is answered at full speed.
    app.state.model = sknlp.load(os.environ.get("SKNLP_MODEL", "model.sknlp"))
    sknlp.warm_up(app.state.model)
    yield


app = FastAPI(lifespan=lifespan)


@app.get("/ready")
def ready():
    return {"ready": True}


# FastAPI runs a plain function on its threads, which may share the model.
@app.post("/predict")
def predict(request: Texts):
    return as_json(app.state.model.predict(request.texts).tolist())
