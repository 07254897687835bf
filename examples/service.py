"""Serve a saved model over HTTP: SKNLP_MODEL=model.sknlp uvicorn service:app --app-dir examples"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

import sknlp

# The size of a request, and the number that are answered at once, bound the memory.
MOST_BYTES, AT_ONCE = 200_000, 2


class Texts(BaseModel):
    texts: Annotated[list[str], Field(min_length=1, max_length=256)]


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
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
workers = ThreadPoolExecutor(AT_ONCE)


@app.get("/ready")
def ready():
    return {"ready": True}


# Threads may share the model.
@app.post("/predict")
async def predict(request: Texts):
    answers = await asyncio.wrap_future(workers.submit(app.state.model.predict, request.texts))
    return JSONResponse(as_json(answers.tolist()))
