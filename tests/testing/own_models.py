"""An app's own ways of calling a model. The tests serve this file, with STAND_IN for the provider's address."""

import asyncio
import json
import os
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import openai
import requests
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_core.language_models import FakeListChatModel, SimpleChatModel
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_groq import ChatGroq
from langchain_mistralai import ChatMistralAI
from langchain_ollama import ChatOllama
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAIEmbeddings
from pydantic import BaseModel

AT = os.environ["STAND_IN"]
GPT = {"model": "gpt-5.4-mini", "base_url": f"{AT}/gateway/v1", "max_retries": 0}
AWS = {"region_name": "us-east-1", "aws_access_key_id": "own", "aws_secret_access_key": "own"}
# With no key: replay must lend one.
chat = ChatOpenAI(**GPT)


class Answer(BaseModel):
    text: str


class HomeMade(SimpleChatModel):
    _llm_type = "home-made"

    def _call(self, messages, *_, **__):
        return requests.get(f"{AT}/oracle?key=hidden", timeout=100).text


MODELS = {
    "openai": chat,
    "responses": ChatOpenAI(**GPT, api_key="own", use_responses_api=True),
    "proxied": ChatOpenAI(**GPT, openai_proxy=AT),
    "azure": AzureChatOpenAI(azure_endpoint=AT, azure_deployment="d", model="gpt-5.4", api_version="1", api_key="own"),
    "anthropic": ChatAnthropic(model="claude-sonnet-4-6", base_url=AT, api_key="own"),
    "google": ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=AT, api_key="own"),
    "groq": ChatGroq(model="llama-3.3-70b-versatile", base_url=AT),
    "mistral": ChatMistralAI(model="mistral-large-latest", base_url=f"{AT}/v1"),
    "ollama": ChatOllama(model="llama3.2", base_url=AT),
    "bedrock": ChatBedrockConverse(model="anthropic.claude-sonnet-4-6-v1:0", endpoint_url=AT, **AWS),
}


def body(text):
    return {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": text}]}


def said(answer):
    return answer["choices"][0]["message"]["content"]


def from_a_pool(text):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(chat.invoke, text).result().text


def with_urllib(text):
    with urllib.request.urlopen(f"{AT}/v1/chat/completions", json.dumps(body(text)).encode()) as answer:
        return said(json.load(answer))


async def with_aiohttp(text):
    async with (
        aiohttp.ClientSession() as http,
        http.post(
            f"{AT}/v1/messages", json=body(text) | {"max_tokens": 9}, headers={"anthropic-version": "2023-06-01"}
        ) as answer,
    ):
        return (await answer.json())["content"][0]["text"]


WAYS = {
    "pool": from_a_pool,
    "urllib": with_urllib,
    "aiohttp": with_aiohttp,
    "requests": lambda text: said(requests.post(f"{AT}/v1/chat/completions", json=body(text), timeout=100).json()),
    "sdk": lambda text: said(openai.OpenAI(base_url=AT).chat.completions.create(**body(text)).model_dump()),
    "structured": lambda text: chat.with_structured_output(Answer).invoke(text).text,
    "fake": lambda text: FakeListChatModel(responses=["Faked."]).invoke(text).text,
    "embeddings": lambda text: OpenAIEmbeddings(base_url=AT, check_embedding_ctx_length=False).embed_query(text),
    "sdk embeddings": lambda text: openai.OpenAI(base_url=AT).embeddings.create(model="e", input=text),
    "home-made": lambda text: HomeMade().invoke(text).text,
    "no model": lambda text: httpx.post(f"{AT}/v1/messages", json={"model": "T", "text": text}).status_code,
}


async def workflow(input):
    if model := MODELS.get(input["way"]):
        whole = await asyncio.to_thread(model.invoke, input["text"])
        streamed = [chunk.text async for chunk in model.astream(input["text"])]
        return [whole.text, "".join(streamed)]
    answer = await asyncio.to_thread(WAYS[input["way"]], input["text"])
    return await answer if asyncio.iscoroutine(answer) else answer
