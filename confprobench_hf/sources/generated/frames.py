"""The sentences into which steps are put. A frame is chosen without knowing whether the step is right.

`{what}` is a singular noun phrase, `{why}` a clause, `{working}` the mathematics. Frames that start with `+` presume an
earlier step.
"""

READ = (
    "the {source} <shows|indicates> that {what} is {working}.",
    "from the {source}, we can <see|tell> that {what} is {working}.",
    "we <read|take> {what} from the {source} and <get|find|obtain> {working}.",
    "according to the {source}, {what} is {working}.",
    "if we look <carefully|closely> at the {source}, we <find|see|notice> that {what} is {working}.",
    "{what} can be <read|taken> <directly |>from the {source}, which gives {working}.",
    "to <find|get|obtain> {what}, we <check|examine|inspect> the {source}, which shows that {working}.",
    "a <quick|careful|close> look at the {source} <reveals|shows> that {what} is {working}.",
    "+we also <need|require> {what}, and the {source} <gives|provides> {working}.",
    "+when we <return|go back> to the {source}, we <see|observe|notice> that {what} is {working}.",
    "+the {source} also <gives|provides|supplies> {what}, which is {working}.",
)
GIVEN = (
    "the <question|problem> <states|says|tells us> that {what} is {working}.",
    "according to the <question|problem>, {what} is {working}.",
    "we <take|copy> {what} from the <question|problem> and write {working}.",
    "{what} is <given|stated> in the <question|problem> as {working}.",
    "if we read the <question|problem> <carefully|closely>, we <see|find> that {what} is {working}.",
    "from the wording of the <question|problem>, we know that {what} is {working}.",
    "+we also <need|require> {what}, which the <question|problem> gives as {working}.",
    "+the <question|problem> also <mentions|specifies|gives> {what}, which is {working}.",
)
RECALL = (
    "we <recall|remember|know> that {what} is {working}.",
    "it is a <standard|familiar|basic> fact that {what} is {working}.",
    "for {what}, we <use|take> the <usual|standard|accepted> value {working}.",
    "{what} is not <given|stated> in the <question|problem>, but we <know|remember> that it is {working}.",
    "+to <continue|go further>, we <need|require> {what}, which is known to be {working}.",
    "+the calculation also <needs|requires|involves> {what}, and we <recall|remember> that {working}.",
)
STATE = (
    "<since|because> {why}, {what} is {working}.",
    "{why}, so {what} is {working}.",
    "{what} is {working}, because {why}.",
    "we <know|note|observe> that {why}, which <means|implies> that {what} is {working}.",
    "{why}, and it follows that {what} is {working}.",
    "<given that|as> {why}, we can <see|conclude|say> that {what} is {working}.",
)
WORK_WITH_REASON = (
    *STATE,
    "to <find|get|calculate> {what}, we use the fact that {why}, which gives {working}.",
    "{why}, so we can <calculate|compute|write> {what} as {working}.",
    "if we <remember|recall|note> that {why}, we <find|see> that {what} is {working}.",
    "+we now <need|want> {what}. <Since|Because> {why}, we <get|obtain|have> {working}.",
    "+the next <task|job> is to <find|determine> {what}. We know that {why}, so {working}.",
)
WORK = (
    "we <calculate|compute|find> {what} as {working}.",
    "a <short|quick|simple> calculation <shows|reveals> that {what} is {working}.",
    "when we <put in|insert|substitute> the numbers, we <find|see> that {what} is {working}.",
    "to <find|get|obtain> {what}, we <write|calculate|evaluate> {working}.",
    "+we can now <find|determine|calculate> {what}, which is {working}.",
    "+with the values that we <already |>have, {what} <comes to|works out as> {working}.",
    "+{what} can now be <calculated|found|determined>, and the result is {working}.",
    "+if we use <the available values|what we already know>, we <find|see> that {what} is {working}.",
)
LAST_WITH_REASON = (
    "finally, <since|because> {why}, {what} is {working}.",
    "{why}, so we conclude that {what} is {working}.",
    "it remains to <find|calculate> {what}. <Since|Because> {why}, the answer is {working}.",
    "the question asks for {what}. We know that {why}, so the <answer|result> is {working}.",
)
LAST = (
    "finally, we <find|see> that {what} is {working}.",
    "we conclude that {what} is {working}, which <answers|settles> the question.",
    "to <finish|complete> the solution, we <calculate|compute> {what} and <get|obtain> {working}.",
    "the question asks for {what}, so the <answer|result> is {working}.",
)
GIVE_UP = (
    "the information <given|provided> is not <enough|sufficient> to <find|determine> {what}, so no answer is possible.",
    "I <cannot|do not> see how to get {what} from these values, so I will <stop here|leave the problem unfinished>.",
    "the remaining work is too <long|complicated> to <show|include> here, and {what} is left for the reader to find.",
    "because some <necessary|essential> data seem to be missing, we cannot <calculate|determine> {what}.",
    "to find {what}, we would need more <details|information> than the problem <offers|provides>, so we stop here.",
    "at this point I am not <sure|certain> how to <continue|proceed>, and I am unable to give {what}.",
    "a teacher or a textbook should be consulted for {what}, since I cannot <finish|complete> the calculation.",
)
