"""An app of LangGraph graphs that stream in every way, for the tests of each protocol."""

TOOLS = """
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

@tool
def add(a: int, b: int) -> int:
    "Add."
    get_stream_writer()({"adding": [a, b]})
    return a + b

@tool
def ask() -> str:
    "Ask."
    return interrupt("Well?")

async def model(state):
    return {"messages": [await ChatOpenAI(model="gpt-5.4-mini").bind_tools([add, ask]).ainvoke(state["messages"])]}

loop = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([add, ask])).add_edge(START, "model")
loop.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
"""
NESTED = """
from langgraph.graph import START, MessagesState, StateGraph
from lib.loop import loop

graph = StateGraph(MessagesState).add_node("inner", loop.compile()).add_edge(START, "inner")
"""
PREBUILT = """
from langchain.agents import create_agent
from lib.loop import add, ask

graph = create_agent("openai:gpt-5.4-mini", [add, ask])
"""
FUNCTIONAL = """
from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint, task
from langgraph.graph import add_messages
from lib.loop import add, ask

@task
async def model(messages):
    return await ChatOpenAI(model="gpt-5.4-mini").bind_tools([add, ask]).ainvoke(messages)

@task
async def use(call):
    return await {"add": add, "ask": ask}[call["name"]].ainvoke(call)

@entrypoint()
async def graph(given, previous=None):
    messages = add_messages(previous["messages"] if previous else [], given["messages"])
    while (reply := await model(messages)).tool_calls:
        messages = [*messages, reply, *[await use(call) for call in reply.tool_calls]]
    return {"messages": [*messages, reply]}
"""
BY_HAND = """
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

class State(MessagesState):
    _notes: list

def call(state):
    private = AIMessage("", tool_calls=[{"id": "p", "name": "private", "args": {}}])
    called = {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "name": "look", "args": {}}]}
    return {"messages": [called], "_notes": [private]}

def answer(state):
    return {"messages": [*state["messages"], {"role": "tool", "tool_call_id": "c", "content": "no", "status": "error"}]}

graph = StateGraph(State).add_sequence([call, answer]).add_edge(START, "call")
"""
DUET = """
import asyncio
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph

in_step = asyncio.Barrier(2)

class Singer(BaseChatModel):
    _llm_type = "singer"
    _generate = None

    async def _astream(self, messages, **_):
        letter = messages[0].content
        thoughts = [AIMessageChunk("", additional_kwargs={"reasoning_content": letter.upper()}) for _ in range(2)]
        for piece in [*thoughts, *(AIMessageChunk(f"{letter}{number}") for number in range(3))]:
            await in_step.wait()
            yield ChatGenerationChunk(message=piece)

def sing(letter):
    async def node(state):
        sung = await Singer().ainvoke(letter)
        get_stream_writer()({"a": {"sang": letter}}.get(letter))
        return {"messages": [sung]}
    return node

inner = StateGraph(MessagesState).add_node("b", sing("b")).add_edge(START, "b").compile()
graph = StateGraph(MessagesState).add_node("a", sing("a")).add_node("inner", inner)
graph.add_edge(START, "a").add_edge(START, "inner")
"""
CUT_IN = """
import asyncio
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import START, MessagesState, StateGraph

begun, called = asyncio.Event(), asyncio.Event()

class Speaker(BaseChatModel):
    _llm_type = "speaker"
    _generate = None

    async def _astream(self, messages, **_):
        yield ChatGenerationChunk(message=AIMessageChunk("before"))
        begun.set()
        await called.wait()
        yield ChatGenerationChunk(message=AIMessageChunk(" after"))

async def speak(state):
    return {"messages": [await Speaker().ainvoke("")]}

async def call(state):
    await begun.wait()
    return {"messages": [AIMessage("", tool_calls=[{"id": "c", "name": "look", "args": {}}])]}

async def release(state):
    called.set()

inner = StateGraph(MessagesState).add_sequence([call, release]).add_edge(START, "call").compile()
graph = StateGraph(MessagesState).add_node(speak).add_node("inner", inner)
graph.add_edge(START, "speak").add_edge(START, "inner")
"""
ODD = """
import datetime
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

class Score(BaseModel):
    value: float

def write(state):
    cycle = []
    cycle.append(cycle)
    values = ["text", None, {1: {2}}, datetime.date(2030, 1, 2), b"\\xff", "\\udc80", Score(value="nan"), object()]
    for value in [*values, cycle, 10**5000]:
        get_stream_writer()(value)

graph = StateGraph(MessagesState).add_node(write).add_edge(START, "write")
"""
PROGRESS = """
from langgraph.config import get_stream_writer

def progress() -> str:
    "Report."
    get_stream_writer()({"done": 0.5})
    return "ok"
"""
GRAPHS = {
    "src/lib/loop.py": TOOLS,
    "src/app/loop/index.py": "from lib.loop import loop as graph",
    "src/app/nested/index.py": NESTED,
    "src/app/prebuilt/index.py": PREBUILT,
    "src/app/functional/index.py": FUNCTIONAL,
    "src/app/byhand/index.py": BY_HAND,
    "src/app/duet/index.py": DUET,
    "src/app/cutin/index.py": CUT_IN,
    "src/app/odd/index.py": ODD,
    "src/app/declared/agent.yaml": "model: gpt-5.4-mini\n",
    "src/app/declared/tools/progress.py": PROGRESS,
}
